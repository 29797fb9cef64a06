#!/bin/sh
# gauged's status line. It lives in the data folder, and prints the line that the daemon keeps for
# the session named on stdin. It uses builtins alone, and prints nothing rather than something old.
#
# A session's file has four lines: one to print until the file's time, one for after that, the
# model whose cache it is, and one to print for any other model. The daemon keeps moving the time
# of .lease ahead, and that file holds its process id.

exec 2>/dev/null
folder=${0%/*}/run/status
input=
while IFS= read -r line; do input=$input$line; done
input=$input$line
case $input in *'"session_id"'*) ;; *) exit 0 ;; esac
session=${input#*'"session_id"'}
session=${session#*\"}
session=${session%%\"*}
case $session in '' | *[!A-Za-z0-9_-]*) exit 0 ;; esac

# A shell has no clock, but it can compare the times of two files.
umask 077
true >"$folder/.now" && [ "$folder/.lease" -nt "$folder/.now" ] || exit 0
read -r daemon <"$folder/.lease" && kill -0 "$daemon" || exit 0
{ read -r warm && read -r line && read -r model && read -r other; } <"$folder/$session" || exit 0
[ "$folder/$session" -nt "$folder/.now" ] && line=$warm
case $input in
*"\"id\":\"$model"*) ;;
*'"id":"claude-'*) line=$other ;;
esac
printf '%s\n' "$line"
