# Says of each distributed kernel whether it has 64 to 256 threads and at most 32 KiB of scratch.

/func\.func/ {
  name = substr($2, 1, index($2, "(") - 1)
  match($0, /threads = array<i64: [0-9]+, [0-9]+/)
  split(substr($0, RSTART, RLENGTH), shape, /[:,] /)
  threads = shape[2] * shape[3]
  bytes = 0
}

/tile\.scratch/ {
  # memref<COUNTxfBITS>
  split($NF, numbers, /[^0-9]+/)
  bytes += numbers[2] * numbers[3] / 8
}

$1 == "return" {
  fits = threads >= 64 && threads <= 256 && bytes <= 32768
  print name, (fits ? "fits" : "does not fit"), "with", threads, "threads and", bytes, "bytes"
}
