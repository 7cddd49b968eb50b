SELECT tools FROM raw_tool_lists WHERE tool_hash = {tool_hash:String} LIMIT 1
