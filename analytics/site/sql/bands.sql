SELECT * EXCEPT day FROM uptime_bands WHERE day = {day:Date} ORDER BY band = 'under-95', band DESC
