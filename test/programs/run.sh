#!/bin/sh
# Prints the outcome of each stressor of stress-ng and each module of CPython's tests, and no times.
cd "$(mktemp -d)" || exit
for stressor in vm vm-addr vm-splice mmap mmapfork mremap mprotect madvise malloc memfd shm shm-sysv brk stack \
  msync hdd fallocate copy-file readahead seek sendfile splice pipe sock futex fork; do
  stress-ng --verify --timeout 5 "--$stressor" 1 --vm-bytes 128m --hdd-bytes 128m --fallocate-bytes 128m --malloc-max 4096 >log 2>&1
  echo "stress-ng $stressor exited with $?"
  grep -o 'fail: .*' log | sed 's/\[[0-9]*\]//' | sort -u
done
for module in array bytes bz2 collections ctypes decimal deque dict fcntl fileio fork1 gc gzip hashlib heapq importlib io \
  itertools json list lzma marshal memoryview mmap os pathlib pickle posix re set shutil sqlite3 struct tarfile tempfile \
  threading unicode weakref xml_etree_c zipfile zlib; do
  python3 -m test -v --timeout 900 "test_$module" >log 2>&1
  echo "test_$module exited with $?"
  grep -Eo '^(FAIL|ERROR): .*|^Ran [0-9]+ tests' log | sort
done
echo finished
