"""What the MSI needs besides Briefcase's template: it stops the hub before Windows looks for files in use."""

from pathlib import Path

# Briefcase's own pre-uninstall script runs after InstallValidate, which is the step that shows the Files in Use dialog.
# This is an immediate action, so it runs as the user. On a first install the program is missing, and it fails unseen.
_STOP_HUB = """
        <SetProperty
            Id="WixQuietExecCmdLine"
            Value="&quot;[INSTALLFOLDER]keyspan.exe&quot; hub stop"
            Before="StopHub"
            Sequence="execute" />
        <CustomAction
            Id="StopHub"
            BinaryRef="Wix4UtilCA_$(sys.BUILDARCHSHORT)"
            DllEntry="WixQuietExec"
            Execute="immediate"
            Return="ignore" />
        <InstallExecuteSequence>
            <Custom Action="StopHub" Before="InstallValidate" />
        </InstallExecuteSequence>
"""


def amend(source: Path) -> None:
    """Add the action to the WiX source that Briefcase has generated."""
    before, end, after = source.read_text(encoding="utf-8").rpartition("</Package>")
    if not end:
        raise SystemExit(f"{source} has no Package element, so Briefcase's template has changed.")
    source.write_text(before + _STOP_HUB + end + after, encoding="utf-8")
