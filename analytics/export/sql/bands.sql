SELECT * EXCEPT build FROM day_bands WHERE build IN {builds:Array(UInt64)}
