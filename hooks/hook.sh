#!/bin/sh
# gauged's hook. It spools the event on stdin, then posts it to the daemon in the background.
# It lives in the data folder. With the argument "start" it also starts a daemon if none answers.
#
# Claude Code waits for it before every tool call, shows the model what it prints and blocks the
# tool if it exits 2. So: builtins and one `cat`, no output, and exit 0 whatever happens.

exec >/dev/null 2>&1
trap 'exit 0' EXIT
umask 077
PATH=$PATH:/usr/bin:/bin
home=${0%/*}

# Process ids repeat. Linux has a random id to read; the sh of macOS has $RANDOM.
random=
read -r random </proc/sys/kernel/random/uuid
name=$$-${random:-$PPID-$RANDOM$RANDOM$RANDOM}
event=$home/spool/$name.event
header="gauged1 $name $CLAUDE_CODE_ENTRYPOINT $CLAUDE_CODE_SESSION_ATTENDED"

post() {
    # A relative name keeps the socket's path short however deep the data folder lies.
    cd "$home/run" && [ -S daemon.sock ] &&
        curl -q --silent --max-time 5 --noproxy '*' --unix-socket daemon.sock \
            --header 'Expect:' --data-binary @- http://localhost/events
}

set -C
if [ ! -e "$home/spool/full" ] && { printf '%s\n' "$header" && cat && printf '\nend\n'; } >"$event"; then
    unspooled=
else
    # This also empties stdin, which Claude Code would otherwise fail to write.
    unspooled=$(cat)
fi

if [ "$1" = start ] || [ -n "$unspooled" ] || [ -S "$home/run/daemon.sock" ]; then
    {
        if [ -n "$unspooled" ]; then
            printf '%s\n%s\nend\n' "$header" "$unspooled" | post && exit
            printf . >>"$home/spool-overflow"
        else
            post <"$event" && exit
        fi
        [ "$1" = start ] || exit
        # With the program gone nothing drains the spool, which must not fill the disk.
        [ "$(du -sk "$home/spool" | cut -f1)" -gt 1048576 ] && : >>"$home/spool/full"
        exec "$home/start-daemon"
    } </dev/null &
fi
exit 0
