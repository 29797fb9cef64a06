#!/bin/sh
# gauged's status line. It lives in the data folder, and prints the line that the daemon keeps for
# the session named on stdin. It uses builtins alone, and prints nothing rather than something old.
#
# A session's file has two lines: one for until the file's time, and one for after it. The daemon
# keeps moving the time of .lease ahead, and that file holds its process id.

exec 2>/dev/null
folder=${0%/*}/run/status
session=
while IFS= read -r line || [ -n "$line" ]; do
    case $session$line in
    *'"session_id"'*) [ -n "$session" ] || session=${line#*'"session_id"'} ;;
    esac
    line=
done
session=${session#*\"}
session=${session%%\"*}
case $session in '' | *[!A-Za-z0-9_-]*) exit 0 ;; esac

# A shell has no clock, but it can compare the times of two files.
umask 077
true >"$folder/.now" && [ "$folder/.lease" -nt "$folder/.now" ] || exit 0
read -r daemon <"$folder/.lease" && kill -0 "$daemon" || exit 0
{ IFS= read -r warm && IFS= read -r cold; } <"$folder/$session" || exit 0
[ "$folder/$session" -nt "$folder/.now" ] && cold=$warm
printf '%s\n' "$cold"
