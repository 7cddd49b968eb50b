SELECT day, max(build) AS build, day IN expired_days AS expired FROM day_builds GROUP BY day
