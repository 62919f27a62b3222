# The entry point has this same name, so pytest loads the plugin once whether or not the package is installed.
pytest_plugins = ["streamapp.testing"]
