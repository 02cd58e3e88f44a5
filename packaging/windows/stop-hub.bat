@echo off
rem Lets the hub finish any refresh and store its token, before its files are removed or replaced.
"%~dp0..\keyspan.exe" hub stop
exit /b 0
