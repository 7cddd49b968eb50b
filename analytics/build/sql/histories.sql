INSERT INTO day_histories SELECT {day:Date}, {build:UInt64}, * FROM histories_of(builds = {month:Array(UInt64)})
