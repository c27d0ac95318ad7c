"""Start Spark, give its executors what they need, and turn its failures into messages."""

import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import joblib
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from caue_ehr.errors import CaueError
from caue_ehr.privacy import environment
from caue_ehr.storage.access import umask
from caue_ehr.storage.scratch import libraries_in_scratch, scratch_root

# Each yields to the same key on spark-submit's command line.
DEFAULTS = {
    "spark.app.name": "caue build",
    "spark.rdd.compress": "true",
    "spark.executorEnv.TZ": "UTC",  # Some JDBC drivers move a time that the machine's zone skips in spring.
    "spark.sql.parquet.compression.codec": "zstd",
    "spark.sql.inMemoryColumnarStorage.batchSize": "64",  # Rows hold whole notes, and the heap may be 1 GB.
    "spark.sql.inMemoryColumnarStorage.compressed": "false",  # It would hash each note, in the hope of repeats.
    "spark.sql.execution.arrow.maxBytesPerBatch": "8m",
    # Spark measures a batch after each row, and goes through all its null lists again to do so.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "400",
    "spark.sql.maxConcurrentOutputFileWriters": "4",  # Saves sorting each task's notes by shard.
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",  # The whole corpus is staged anyway.
}
LOCAL_DEFAULTS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",  # Compiling it takes longer than it saves: the work is in Python.
}
# The JVM mostly moves bytes between Python tasks, so its optimizing compiler would only compete with them for cores.
JVM_OPTIONS = "-XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=128m"
PANDAS_WARNING = "PySpark does not yet fully support pandas"
FAILURES = {
    "OutOfMemoryError": "Spark ran out of memory. Lower shard_megabytes, or raise spark-submit's --driver-memory.",
    "Python worker exited unexpectedly": "A Spark worker was killed, perhaps for memory. Lower shard_megabytes.",
}


@contextmanager
def spark_session(jars: Sequence[Path] = ()) -> Iterator[SparkSession]:
    """The session that is already active, else spark-submit's, else a new one on this machine."""
    active = SparkSession.getActiveSession()
    spark = active or _start(jars)
    try:
        yield spark
    except (PySparkException, Py4JError) as error:
        if message := _explain(str(error)):
            raise CaueError(message) from None
        raise
    finally:
        if active is None:
            spark.stop()


def _start(jars: Sequence[Path]) -> SparkSession:
    # PySpark warns of pandas 3 in the driver and in every worker, though only Arrow is used here.
    warnings.filterwarnings("ignore", PANDAS_WARNING)
    conf = session_conf().setExecutorEnv("PYTHONWARNINGS", f"ignore:{PANDAS_WARNING}")
    if jars:  # JDBC finds only the drivers that the JVM starts with.
        conf.setIfMissing("spark.driver.extraClassPath", os.pathsep.join(map(str, jars)))
    with environment(_scratch_settings(conf)), libraries_in_scratch():
        spark = SparkSession.builder.config(conf=conf).getOrCreate()
    if not _is_local(spark.sparkContext.master):
        _ship(spark, Path(__file__).parents[1], "caue_ehr")  # Workers import from the folder of Spark's files.
    return spark


def _scratch_settings(conf: SparkConf) -> dict[str, str]:
    """Keep Spark's copies of the notes private. Returns the environment to start it in.

    A JVM that starts here gets folders within our own. Under spark-submit the folders are chosen already, or by the
    cluster, so their contents are encrypted with a key that ends with the job.
    """
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        conf.setIfMissing("spark.io.encryption.enabled", "true")
        return {}
    disks = [Path(disk) for disk in os.environ.get("SPARK_LOCAL_DIRS", "").split(",") if disk]
    folders = [scratch_root(disk) for disk in disks] or [scratch_root()]
    options = f'{conf.get("spark.driver.extraJavaOptions")} "-Djava.io.tmpdir={scratch_root()}"'
    conf.set("spark.driver.extraJavaOptions", options)
    return {"SPARK_LOCAL_DIRS": ",".join(map(str, folders)), "TMPDIR": str(scratch_root())}


def session_conf() -> SparkConf:
    """Our settings, under any that spark-submit was given. With a local master, Spark listens on loopback only."""
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        SparkContext._ensure_initialized()  # Only then does SparkConf show what spark-submit was told.
        conf = SparkConf().setIfMissing("spark.log.level", "OFF")  # A failed task's log could quote a row.
    else:
        conf = _own_jvm()
    defaults = DEFAULTS | {
        "spark.ui.showConsoleProgress": str(sys.stderr.isatty()).lower(),
        "spark.hadoop.fs.permissions.umask-mode": f"{umask():03o}",
    }
    if _is_local(conf.get("spark.master")):
        defaults |= LOCAL_DEFAULTS | {"spark.sql.shuffle.partitions": str(joblib.cpu_count())}
        os.environ["PYSPARK_PYTHON"] = sys.executable
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    return conf


def _own_jvm() -> SparkConf:
    if not shutil.which("java", path=f"{os.environ['JAVA_HOME']}/bin" if os.environ.get("JAVA_HOME") else None):
        raise CaueError(
            "Spark needs Java 17 or later, and none is on PATH or in JAVA_HOME. Install it with "
            "`sudo apt-get install openjdk-17-jre-headless` or `conda install -c conda-forge openjdk=17`."
        )
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    cores = joblib.cpu_count()  # It keeps to a container's quota and a Slurm allocation.
    logging = Path(__file__).with_name("log4j2.properties").as_uri()
    return SparkConf(loadDefaults=False).setAll(
        [
            ("spark.master", f"local[{cores}]"),
            ("spark.driver.memory", f"{1024 + 384 * cores}m"),
            ("spark.driver.extraJavaOptions", f"{JVM_OPTIONS} -Dlog4j2.configurationFile={logging}"),
        ]
    )


def _is_local(master: str | None) -> bool:
    return not master or master == "local" or master.startswith("local[")


def share(spark: SparkSession, folder: Path, name: str) -> str:
    """Make a folder of the driver's readable in tasks, as `shared(result)`."""
    if _is_local(spark.sparkContext.master):
        return str(folder)
    _ship(spark, folder, name)
    return name


def shared(name: str) -> Path:
    return Path(name if Path(name).is_absolute() else SparkFiles.get(name))


def _ship(spark: SparkSession, folder: Path, name: str) -> None:
    """Send a folder to the executors.

    Each executor fetches and unpacks the archive once. Spark deletes its own folder when it stops.
    """
    scratch = tempfile.mkdtemp(dir=SparkFiles.getRootDirectory())
    archive = shutil.make_archive(f"{scratch}/{name}", "zip", folder)  # Hadoop refuses the "./" entry of a tar.
    spark.sparkContext.addArchive(f"{Path(archive).as_uri()}#{name}")


def _explain(failure: str) -> str | None:
    if ours := re.search(r"^caue_ehr\.errors\.CaueError: (.+)", failure, re.MULTILINE):
        return ours[1]
    if missing := re.search(r"ModuleNotFoundError: No module named '(\w+)", failure):
        return f"The executors' Python lacks {missing[1]}. Install caue-ehr on them, or set PYSPARK_PYTHON."
    return next((message for cause, message in FAILURES.items() if re.search(cause, failure)), None)
