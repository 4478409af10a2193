#!/bin/sh
# Runs a command on this checkout among the servers of Debian trixie: RabbitMQ 4.0, Redis 8, Valkey 8 and PostgreSQL 17.
# The first run installs them in a folder of their own. It needs a Debian machine, and root or sudo.
#   TRIXIE_DIR  the folder; delete it to start again
#   VALKEY=1    Valkey stands in for Redis
set -eu
cd "$(dirname "$0")/.."

root=${TRIXIE_DIR:-/var/cache/notices-trixie}
node_prefix=$(dirname "$(dirname "$(node -p process.execPath)")")
path=/usr/sbin:/usr/bin:/opt/node/bin
[ "${VALKEY:-}" != 1 ] || path=/opt/valkey:$path
[ "$(id -u)" = 0 ] && sudo= || sudo=sudo

# The mounts and every process that the command starts end with it.
inside() {
  $sudo unshare --pid --fork --kill-child --mount-proc="$root/proc" sh -euc '
    root=$1 node_prefix=$2 path=$3; shift 3
    mount --rbind /dev "$root/dev"
    mount --bind . "$root/checkout"
    mount --bind -o ro "$node_prefix" "$root/opt/node"
    chroot "$root" env -i -C /checkout PATH="$path" HOME=/root LANG=C.UTF-8 "$@"
  ' sh "$root" "$node_prefix" "$path" "$@"
}

if [ ! -e "$root/.installed" ]; then
  if [ ! -x /usr/sbin/debootstrap ]; then
    echo 'This needs debootstrap. To get it: apt-get install debootstrap' >&2
    exit 1
  fi
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
  if [ -z "$mirror" ]; then
    echo "apt knows no Debian mirror. On a Debian machine, run: apt-get update" >&2
    exit 1
  fi
  $sudo /usr/sbin/debootstrap --variant=minbase trixie "$root" "$mirror"
  $sudo mkdir -p "$root/checkout" "$root/opt/node" "$root/opt/valkey"
  inside sh -euc '
    # Keeps the packages from starting their services.
    printf "#!/bin/sh\nexit 101\n" > /usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ca-certificates git openssl procps rabbitmq-server redis-server valkey-server postgresql pgbouncer
    ln -sf /usr/bin/valkey-server /opt/valkey/redis-server
    echo "127.0.0.1 localhost" > /etc/hosts
    touch /.installed
  '
fi

inside "$@"
