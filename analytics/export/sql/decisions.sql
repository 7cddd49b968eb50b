SELECT round, region, discounted, public_reason(t.reason) AS reason, decided_at FROM decisions AS t WHERE toDate(round) = {day:Date}
