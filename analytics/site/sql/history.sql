SELECT days, outages, retired_in, tools_changed_on FROM day_histories WHERE build = {latest:UInt64} AND url = {url:String} LIMIT 1
