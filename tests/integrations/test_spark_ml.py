import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import GeneralizedLinearRegression
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from sklearn.linear_model import ElasticNet

from streaming_glm import spark_ml
from streaming_glm.errors import SettingsError
from streaming_glm.spark_ml import StreamingGLMEstimator, StreamingGLMModel
from tests.spark.support import table

pytestmark = pytest.mark.databricks
NUMBERS = ["a", "b", "c"]


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(1)
    extra = {"w": random.random(300) + 0.5, "o": random.random(300), "fold": np.arange(300) % 2}
    return table(300, family="poisson").assign(**extra)


@pytest.fixture(scope="module")
def frame(spark, rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("ml") / "rows.parquet"
    rows.to_parquet(path)
    return spark.read.parquet(str(path))


def column(frame, name):
    return np.array(frame.select(name).collect())[:, 0]


def test_a_pipeline_matches_sparks_own_glm_and_survives_saving(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(spark_ml, "PIECE_BYTES", 500)
    shared = {"family": "poisson", "weightCol": "w", "offsetCol": "o"}
    assembler = VectorAssembler(inputCols=NUMBERS, outputCol="features")
    ours = StreamingGLMEstimator(**shared, predictionCol="ours", penaltyWeights=np.ones(3))
    theirs = GeneralizedLinearRegression(**shared).fit(assembler.transform(frame))
    Pipeline(stages=[assembler, ours]).save(str(tmp_path / "unfitted"))
    Pipeline.load(str(tmp_path / "unfitted")).fit(frame).save(str(tmp_path / "fitted"))

    loaded = PipelineModel.load(str(tmp_path / "fitted"))
    assert loaded.stages[1].coefficients.toArray() == pytest.approx(theirs.coefficients.toArray())
    assert loaded.stages[1].intercept == pytest.approx(theirs.intercept)
    scored = loaded.transform(frame)
    assert scored.columns == [*frame.columns, "features", "ours"]
    both = theirs.transform(scored)
    assert column(both, "ours") == pytest.approx(column(both, "prediction"))


def test_cross_validation_matches_scikit_learn_and_survives_saving(frame, rows, tmp_path):
    estimator, alphas = StreamingGLMEstimator(inputCols=NUMBERS, l1Ratio=0.5), [3.0, 0.01, 0.3]
    grid = ParamGridBuilder().addGrid(estimator.alpha, alphas).build()
    search = CrossValidator(
        estimator=estimator,
        estimatorParamMaps=grid,
        evaluator=RegressionEvaluator(metricName="mse"),
        numFolds=2,
        foldCol="fold",
        parallelism=2,
    )
    search.fit(frame).save(str(tmp_path / "search"))
    found = CrossValidatorModel.load(str(tmp_path / "search"))

    def error(alpha, fold):
        train, test = rows[rows.fold != fold], rows[rows.fold == fold]
        peer = ElasticNet(alpha=alpha, l1_ratio=0.5, tol=1e-12).fit(train[NUMBERS], train.label)
        return np.mean((peer.predict(test[NUMBERS]) - test.label) ** 2)

    expected = [(error(alpha, 0) + error(alpha, 1)) / 2 for alpha in alphas]
    assert found.avgMetrics == pytest.approx(expected)
    assert isinstance(found.bestModel, StreamingGLMModel)
    assert found.bestModel.glm.alpha == alphas[np.argmin(expected)]
    assert found.bestModel.getOrDefault("alpha") == alphas[np.argmin(expected)]


def test_a_grid_over_families_fits_each_and_takes_categories_as_they_are(frame, rows):
    estimator = StreamingGLMEstimator(inputCols=[], categoricalCols=["fold"])
    families = ["gaussian", "poisson"]
    models = estimator.fit(frame, [{estimator.family: family} for family in families])
    for family, model in zip(families, models, strict=True):
        assert model.glm.summary().family == family and model.glm.term_names_ == ["fold[1]"]
        means = model.glm.predict(pd.DataFrame({"fold": [0, 1]}))
        assert means == pytest.approx(rows.groupby("fold").label.mean().to_numpy())
    renamed = models[0].transform(frame, {estimator.predictionCol: "mean"})
    assert renamed.columns[-1] == "mean"


def test_mistakes_are_named(frame):
    with pytest.raises(SettingsError, match="no parameter regParam.*alpha"):
        StreamingGLMEstimator(regParam=0.1)
    with pytest.raises(SettingsError, match="not both"):
        StreamingGLMEstimator(featuresCol="a", inputCols=["b"]).fit(frame)
