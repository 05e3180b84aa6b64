"""sshd's and the web servers' logs, as exchanges.

Live, a process with the right to read them runs `relay` and `following`, which only pass lines on. The daemon
takes those with `receiver`, and parses them as `replay` does.
"""
