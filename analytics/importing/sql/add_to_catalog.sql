INSERT INTO incoming_listings SELECT *, {day:Date} FROM day_listings;

TRUNCATE TABLE day_listings;
