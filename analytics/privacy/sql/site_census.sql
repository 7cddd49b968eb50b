WITH withheld AS ($withheld_words)
SELECT
    dimension, if(dimension IN ($word_dimensions) AND t.value IN withheld, 'withheld', t.value) AS value,
    endpoints, hosts, endpoint_total, host_total, endpoint_share, host_share, providers, provider_total, provider_share
FROM census AS t
WHERE day = {day:Date}
ORDER BY dimension, endpoints DESC, value
