"""The calls that an application may make. Each is a promise to keep, so the list is held here."""

import re

from rbfhil.boards import project_root

FIRMWARE = project_root() / "firmware"
MOST_CALLS = 56
CALLS = {
    "rbf.h": """
        rbf_open rbf_open_path rbf_open_path_fixed rbf_any_open rbf_make_learnable
        rbf_predict rbf_predict_fixed rbf_step rbf_step_fixed rbf_restart rbf_shift
        rbf_lms rbf_nlms rbf_offset rbf_lms_fixed rbf_nlms_fixed rbf_offset_fixed
        rbf_lms_table rbf_nlms_table
        rbf_rls_start rbf_rls rbf_state_words rbf_any_update
    """,
    "rbf_unit.h": """
        rbf_unit_init rbf_unit_poll rbf_unit_set_access rbf_unit_offer rbf_unit_models
        rbf_models_live rbf_models_use_factory rbf_unit_step rbf_unit_restart
        rbf_unit_install rbf_unit_inspect
    """,
    "rbf_snapshots.h": "rbf_snapshots_inject rbf_snapshots_take rbf_snapshots_are_watched",
    "rbf_service.h": """
        rbf_service_start_ rbf_service_learn rbf_service_poll rbf_service_save
        rbf_service_correction rbf_service_forget
    """,
    "rbf_arduino.h": """
        rbf_arduino_port rbf_arduino_storage rbf_arduino_poll rbf_arduino_delay
        rbf_to_fixed rbf_from_fixed
    """,
    "rbf_esp_idf.h": "rbf_esp_idf_storage",
    "rbf_pico.h": "rbf_pico_port rbf_pico_poll rbf_pico_storage",
    "rbf_stm32cube.h": "rbf_stm32cube_storage rbf_stm32cube_handles_nmi",
    "rbf_zephyr.h": "rbf_zephyr_storage",
}


def declared_in(header):
    """A declaration starts its line, and its name is the word before the first parenthesis."""
    return re.findall(r"^(?!typedef|RBF_)\w[\w *]*?(\w+)\(", header.read_text(), re.MULTILINE)


def test_the_public_headers_declare_these_calls_and_no_others():
    headers = [*FIRMWARE.glob("lib/*/include/*.h"), *FIRMWARE.glob("ports/**/*.h")]
    declared = {header.name: calls for header in headers if (calls := declared_in(header))}
    assert declared == {header: calls.split() for header, calls in CALLS.items()}
    assert sum(map(len, declared.values())) <= MOST_CALLS
