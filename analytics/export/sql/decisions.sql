SELECT round, region, discounted, reason, decided_at, cause FROM decisions AS t WHERE toDate(round) = {day:Date}
