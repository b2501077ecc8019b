"""The three data tasks, in their real environments."""

import pytest

pytestmark = pytest.mark.peers


def test_all_true_on_the_real_spaceship_data(project, copy_of, shared_data):
    task = copy_of("spaceship_titanic")
    assert task.prepare(shared_data("spaceship_titanic")).status == 0
    project.write(
        "all_true.py",
        """
        import os
        import pandas as pd

        def run(train_path, test_path):
            assert os.path.isabs(train_path) and len(pd.read_csv(train_path)) == 7823
            return pd.read_csv(test_path).assign(Transported=True)

        if __name__ == "__main__":
            raise SystemExit("a main guard must not fire")
        """,
    )
    project.coral("grade", task.folder, "all_true.py")
    result = project.results()["all_true.py"]
    assert (result["score"], result["isolation"]) == (0.49655, "sealed"), result["feedback"]
    assert result["metadata"]["comparable"] and "sample" not in result["feedback"]


def test_all_zeros_on_the_real_covid_data(project, copy_of, shared_data):
    task = copy_of("stanford_covid_vaccine")
    assert task.prepare(shared_data("stanford_covid_vaccine")).status == 0
    project.coral("grade", task.folder, task.folder / "cases/zeros.py")
    (result,) = project.results().values()
    assert result["score"] == 0.63824, result["feedback"]
    assert "the training data is the sample" in result["feedback"]


@pytest.mark.parametrize(
    "labels", ["pd.Series([1] * 1000, index=range(1000, 0, -1))", "np.full(1000, '1')"]
)
def test_mnist_takes_what_converts_to_integers(grade, labels):
    result = grade("mnist", f"import numpy as np, pandas as pd\ndef run(*_): return {labels}")
    assert result.score == 0.083, result.feedback


@pytest.mark.parametrize(
    ("value", "cause"), [("1e200", "too large"), ("'high'", "is 'high' for id_sample090_0")]
)
def test_covid_rejects_what_has_no_finite_error(grade, value, cause):
    program = f"""
        import pandas as pd

        def run(train_path, test_path):
            zeros = pd.read_csv(test_path.replace("test.json", "sample_submission.csv"))
            return zeros.assign(deg_Mg_50C={value})
        """
    result = grade("stanford_covid_vaccine", program)
    assert result.reason == "rejected" and cause in result.feedback
