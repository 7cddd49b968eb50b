SELECT tool_hash, tools FROM tool_lists WHERE tool_hash IN (SELECT tool_hash FROM list_days WHERE day = {day:Date})
