from verbalize.cli.main import configure_openmp

configure_openmp()  # Before any test imports torch, because the test processes share the cores.
