"""Decides whether this worker's release is compatible with the database schema and the dispatcher's jobs."""

from muster_core.broker.client import Broker
from muster_core.errors import SchemaMismatch
from muster_core.records.jobs import JOB_FORMAT
from muster_core.store.client import RowStore
from muster_core.store.schema import require_current


class VersionCheck:
    """Remembers whether this worker's release is incompatible with the database schema or the job format.

    An incompatible worker must refuse work. When a comparison cannot be made, its last result stands, so a
    worker keeps working while ClickHouse is down.
    """

    of_schema = ""
    of_job_format = ""

    @property
    def reason(self) -> str:
        """Return why this worker's release is incompatible with the rest of Muster, or "" if it is not."""
        return self.of_schema or self.of_job_format

    def check_schema(self, store: RowStore) -> None:
        try:
            require_current(store)
        except SchemaMismatch as error:
            self.of_schema = str(error)
        else:
            self.of_schema = ""

    def check_job_format(self, broker: Broker) -> None:
        version = broker.job_format() or JOB_FORMAT
        advice = "Run the same release on the dispatcher and the workers."
        mismatch = f"Batches have job format {version}, and this worker knows {JOB_FORMAT}. {advice}"
        self.of_job_format = "" if version == JOB_FORMAT else mismatch
