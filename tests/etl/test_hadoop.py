import re

import pytest

from caue_ehr.errors import CaueError
from caue_ehr.etl.hadoop import HadoopPlace


@pytest.mark.parametrize("uri", ["s3a://notes/corpus", "s3://notes/corpus"])
def test_s3_without_its_driver_names_the_package_that_the_docs_name(spark, pytestconfig, uri):
    with pytest.raises(CaueError, match="PySpark comes without S3") as refusal:
        HadoopPlace(spark, uri)
    option = re.search(r"--packages \S+\d", str(refusal.value))[0]
    assert option in (pytestconfig.rootpath / "docs/clusters.md").read_text()
