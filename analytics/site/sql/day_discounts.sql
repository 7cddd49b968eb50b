SELECT round, region FROM day_rounds WHERE build = {build:UInt64} AND discounted
