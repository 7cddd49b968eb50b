SELECT * REPLACE (public_reason(reason) AS reason) FROM decisions WHERE toDate(round) = {day:Date}
