"""Which of MIMIC's admissions are patients. Each rule marks those that it drops, and the first to do so is counted."""

from datetime import timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from caue_ehr.ingest.source_rows import PATIENT_ROWS, WINDOW_ROWS, Dropped

OBSERVED = timedelta(hours=48)
SHIFTED_AGE = 150  # MIMIC-III puts the birth of anyone over 89 about 300 years back.
OLDEST_AGE = 90.0


def adult_admissions(admissions: DataFrame, min_age: int) -> DataFrame:
    """The paper's patients."""
    admissions = with_subject(admissions)
    return of_age(admissions, age_at("admitted", days_per_year=365.25), min_age).select(*PATIENT_ROWS.names)


def benchmark_stays(admissions: DataFrame, stays: DataFrame, min_age: int) -> tuple[DataFrame, DataFrame]:
    """The in-hospital mortality cohort of Harutyunyan et al. (2019): its patients, and their first 48 ICU hours."""
    admissions = with_one_stay_without_transfer(with_subject(admissions), stays)
    admissions = of_age(admissions, age_at("entered", days_per_year=365), min_age)
    admissions = observed_long_enough(admissions).withColumn("died", died_during_admission())
    windows = admissions.where(F.col("dropped").isNull()).select(
        "key",
        F.col("key").alias("patient_id"),
        F.col("key").alias("source_id"),
        "subject_id",
        F.col("entered").alias("start_time"),
        (F.col("entered") + F.lit(OBSERVED)).alias("index_time"),
        F.lit(0).alias("utc_offset"),
        F.lit(False).alias("is_note_time"),
    )
    return admissions.select(*PATIENT_ROWS.names), windows.select(*WINDOW_ROWS.names).distinct()


def with_subject(admissions: DataFrame) -> DataFrame:
    unmarked = admissions.withColumn("dropped", F.lit(None).cast("string"))
    return _drop(unmarked, F.col("born").isNull(), Dropped.NO_SUBJECT)


def of_age(admissions: DataFrame, age: Column, min_age: int) -> DataFrame:
    return _drop(admissions.withColumn("age", age), F.col("age") < min_age, Dropped.UNDER_AGE)


def with_one_stay_without_transfer(admissions: DataFrame, stays: DataFrame) -> DataFrame:
    unmoved = ~F.col("transferred")
    per_admission = (
        stays.distinct()
        .groupBy("key")
        .agg(
            F.count_if(unmoved).alias("stays"),
            F.min(F.when(unmoved, F.col("entered"))).alias("entered"),
            F.min(F.when(unmoved, F.col("days"))).alias("days"),
        )
    )
    admissions = _drop(admissions.join(per_admission, "key", "left"), F.col("stays").isNull(), Dropped.NO_STAY)
    admissions = _drop(admissions, F.col("stays") == 0, Dropped.TRANSFERRED)
    return _drop(admissions, F.col("stays") > 1, Dropped.SEVERAL_STAYS)


def observed_long_enough(admissions: DataFrame) -> DataFrame:
    too_short = F.col("days").isNull() | (F.col("days") < OBSERVED / timedelta(days=1))
    return _drop(admissions, too_short, Dropped.SHORT_STAY)


def died_during_admission() -> Column:
    def during(time: str) -> Column:
        return F.coalesce(F.col(time).between(F.col("admitted"), F.col("discharged")), F.lit(False))

    return during("death_day") | during("death_time")


def age_at(time: str, days_per_year: float) -> Column:
    """A subject was `age_then` years old on the day `born`: 0 in MIMIC-III, the anchor age in MIMIC-IV."""
    age = F.col("age_then") + F.timestamp_diff("SECOND", F.col("born"), F.col(time)) / (86400 * days_per_year)
    return F.when(age > SHIFTED_AGE, OLDEST_AGE).otherwise(age)


def _drop(admissions: DataFrame, condition: Column, reason: Dropped) -> DataFrame:
    return admissions.withColumn("dropped", F.coalesce("dropped", F.when(condition, reason.value)))
