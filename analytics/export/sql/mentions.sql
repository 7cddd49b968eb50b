-- ClickHouse would move a WHERE in front of each DISTINCT, and search every row.
SELECT countIf(
    cell IN (SELECT name FROM sought)
    OR arrayExists(name -> name IN (SELECT name FROM sought WHERE kind = 'site'), names_in(without_escapes(cell)))
)
FROM ($cells)
