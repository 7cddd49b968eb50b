ALTER TABLE work_checks ADD COLUMN IF NOT EXISTS is_plan_entry Bool COMMENT 'It was planned, and is no check';
