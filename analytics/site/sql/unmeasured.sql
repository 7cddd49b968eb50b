SELECT arrayJoin(unmeasured_rounds) AS round FROM day_verdicts WHERE build IN {builds:Array(UInt64)} AND url = {url:String}
