-- Days with a change of tools that could not be compared then, and whose two lists have arrived since.
WITH
    waiting AS (SELECT day, from_hash, to_hash FROM tool_changes WHERE NOT compared),
    stored AS (SELECT tool_hash FROM raw_tool_lists WHERE tool_hash IN (SELECT arrayJoin([from_hash, to_hash]) FROM waiting))
SELECT DISTINCT day FROM waiting WHERE from_hash IN stored AND to_hash IN stored
