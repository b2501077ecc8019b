from tests.docs import run_page


def test_the_guide(project):
    run_page(project, "guides/harbor.md")
