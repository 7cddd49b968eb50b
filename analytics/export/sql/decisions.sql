SELECT round, region, discounted, reason, decided_at FROM decisions AS t WHERE toDate(round) = {day:Date}
