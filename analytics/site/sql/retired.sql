SELECT url FROM ($listed_spans) GROUP BY url HAVING min(retired_at IS NOT NULL)
