import platformdirs
import pytest

from ridgeline.vaults.home import settings_folder, state_folder


@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "/data", "XDG_CONFIG_HOME": "/config"}])
def test_the_folders_are_the_platforms(monkeypatch, variables):
    monkeypatch.delenv("RIDGELINE_HOME")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert state_folder() == platformdirs.user_data_dir("ridgeline", appauthor=False)
    assert settings_folder() == platformdirs.user_config_dir("ridgeline", appauthor=False)
