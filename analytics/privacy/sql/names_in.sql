-- The host names in a text, and the domains that each lies under: `a.b.com` gives itself, `.b.com` and `.com`.
(text -> arrayFlatten(arrayMap(
    host_name -> arrayMap(
        labels -> if(labels = 0, host_name, '.' || substringIndex(host_name, '.', -labels)),
        range(countSubstrings(host_name, '.') + 1)
    ),
    extractAll(lower(text), $host_name)
))) AS names_in
