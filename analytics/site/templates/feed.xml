<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ public_root() }}{{ own_path }}</id>
  <title>{{ "Simulated outages" if simulated else "Outages" }} and recoveries{{ " of " ~ id if id }}</title>
  <updated>{{ (data.last_round.round if data.last_round else now)|rfc3339 }}</updated>
  <author><name>{{ site_title }}</name></author>
  <link rel="self" href="{{ public_root() }}{{ own_path }}"/>
  <link href="{{ public_root() }}{{ page_path }}"/>
  {% for entry in entries %}
  <entry>
    <id>{{ entry.id }}</id>
    <title>{{ entry.title }}</title>
    <updated>{{ entry.at|rfc3339 }}</updated>
    <link href="{{ public_root() }}{{ path_to('status', entry.url) }}"/>
    <link rel="related" title="That day's checks" href="{{ public_root() }}{{ path_to('status', entry.url) }}?day={{ entry.at.date() }}"/>
    <summary>{{ entry.summary }}</summary>
  </entry>
  {% endfor %}
</feed>
