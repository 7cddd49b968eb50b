SELECT round, round_seconds, planned, closes_at, tries, every FROM plans WHERE toDate(round) = {day:Date} AND closes_at <= {closed_by:DateTime64(3, 'UTC')}
