ALTER TABLE submissions ADD COLUMN IF NOT EXISTS warnings Array(String) DEFAULT ['not_recorded']
    COMMENT 'The codes of the warnings of the recheck on which it rests';
