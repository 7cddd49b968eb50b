SELECT day, build, rounds FROM day_builds FINAL WHERE build IN current_builds ORDER BY day DESC LIMIT {limit:UInt16}
