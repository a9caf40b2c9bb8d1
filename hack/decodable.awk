# Narrows a CRD to the values that its Go types can decode. One object that they cannot, such as with
# the quantity 1e1.5, would fail every list of its kind, and so stop the controllers for all tenants.
function add(line) { print indent line }
{ match($0, /^ */); indent = substr($0, 1, RLENGTH) }

/pattern: .*KMGTPE/ {
	add("maxLength: 64")
	add("pattern: ^[+-]?([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$")
	quantity = NR
	next
}
/x-kubernetes-int-or-string: true/ && quantity != NR - 1 {
	add("maximum: 2147483647")
	add("minimum: -2147483648")
}
time && time == NR - 1 && !/pattern: / { add("pattern: ^[-0-9]{10}T[:0-9]{8}(\\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$") }
/format: date-time$/ { time = NR }
{ print }
