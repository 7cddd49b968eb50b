<!-- Every ClickHouse user of a deployment, with its grants. This replaces the stock file, so there is no `default`. -->
<clickhouse>
  <profiles>
    <default/>
    <reader><readonly>2</readonly></reader>
  </profiles>
  <users>
    <!-- The dispatcher, analytics and the operator's commands. -->
    <owner>
      <password_sha256_hex from_env="OWNER_SHA256"/>
      <networks><ip>::/0</ip></networks>
      <profile>default</profile>
      <grants>
        <query>GRANT ALL ON muster.*</query>
        <query>GRANT SELECT ON system.parts</query>
        <query>GRANT READ, WRITE ON DISK</query>
        <query>GRANT CREATE ARBITRARY TEMPORARY TABLE ON *.*</query>
        <query>GRANT TABLE ENGINE ON MergeTree, TABLE ENGINE ON ReplacingMergeTree, TABLE ENGINE ON Memory</query>
      </grants>
    </owner>
    <!-- Workers. They read only the schema's version, to refuse one that they do not know. -->
    <worker>
      <password_sha256_hex from_env="WORKER_SHA256"/>
      <networks><ip>::/0</ip></networks>
      <profile>default</profile>
      <grants>
        <query>GRANT INSERT ON muster.raw_checks</query>
        <query>GRANT INSERT ON muster.raw_tool_lists</query>
        <query>GRANT SELECT ON muster.schema_migrations</query>
      </grants>
    </worker>
    <!-- The site, Grafana and analysts. -->
    <reader>
      <password_sha256_hex from_env="READER_SHA256"/>
      <networks><ip>::/0</ip></networks>
      <profile>reader</profile>
      <grants>
        <query>GRANT SELECT ON muster.*</query>
        <query>REVOKE SELECT ON muster.secret_urls</query>
        <query>REVOKE SELECT ON muster.masking_keys</query>
      </grants>
    </reader>
  </users>
</clickhouse>
