SELECT * EXCEPT day FROM census WHERE day = {day:Date} ORDER BY dimension, endpoints DESC, value
