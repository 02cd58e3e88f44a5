import os

from keyspan.assistants import find
from keyspan.assistants.config_file import ConfigFile
from tests.assistants.files import SAMPLES, place


def test_the_first_backup_and_the_newest_five_stay_and_so_do_the_users_own(keyspan):
    path = place("cursor")
    renamed = path.with_name(f"{path.name}.keyspan-before-the-move.bak")
    renamed.write_text("mine")

    for edit in range(9):
        backup = ConfigFile.read(find("cursor")).replace(f'{{"edit": {edit}}}')
        os.utime(backup, (edit, edit))

    kept = {each.read_bytes() for each in path.parent.glob("*.bak")}
    assert kept == {b"mine", SAMPLES["cursor"].read_bytes(), *(b'{"edit": %d}' % edit for edit in range(3, 8))}
