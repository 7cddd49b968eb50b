-- Each store masks a secret with its own key, so an export spells such a URL otherwise.
CREATE TABLE IF NOT EXISTS joined_urls
(
    imported_url String COMMENT 'The URL as the export masked it',
    url String COMMENT 'The same URL as this store masks it',
    host String COMMENT 'Its host'
)
ENGINE = ReplacingMergeTree
ORDER BY imported_url;
