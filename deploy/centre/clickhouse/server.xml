<!-- These settings are merged into the image's configuration. They close every port except HTTPS. -->
<clickhouse>
  <http_port remove="remove"/>
  <tcp_port remove="remove"/>
  <mysql_port remove="remove"/>
  <postgresql_port remove="remove"/>
  <interserver_http_port remove="remove"/>
  <https_port>8443</https_port>
  <openSSL>
    <server>
      <certificateFile>/etc/muster/server.pem</certificateFile>
      <privateKeyFile>/etc/muster/server.key</privateKeyFile>
      <verificationMode>none</verificationMode>
    </server>
  </openSSL>
  <logger><level>warning</level><console>1</console></logger>
  <!-- ClickHouse's own log tables are turned off, because they would grow for ever and no user may read them. -->
  <asynchronous_metric_log remove="remove"/>
  <metric_log remove="remove"/>
  <part_log remove="remove"/>
  <processors_profile_log remove="remove"/>
  <query_log remove="remove"/>
  <query_metric_log remove="remove"/>
  <text_log remove="remove"/>
  <trace_log remove="remove"/>
  <access_control_improvements>
    <select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
    <table_engines_require_grant>true</table_engines_require_grant>
  </access_control_improvements>
  <!-- Inserts are synced to disk at once, because a worker discards its copy as soon as ClickHouse accepts the rows. -->
  <merge_tree>
    <fsync_after_insert>1</fsync_after_insert>
    <fsync_part_directory>1</fsync_part_directory>
  </merge_tree>
  <storage_configuration>
    <disks>
      <!-- Writes stop while 32 MiB are still free, because a write that fills the disk can leave damaged data. -->
      <default><keep_free_space_bytes>33554432</keep_free_space_bytes></default>
      <backups><type>local</type><path>/backups/</path></backups>
    </disks>
  </storage_configuration>
  <backups><allowed_disk>backups</allowed_disk></backups>
</clickhouse>
