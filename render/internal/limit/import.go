package limit

// The limits of an import from another tool, which keeps comments and styles, and so needs more memory for each value.
var (
	ImportedValues = &Limit{400_000, "400,000 keys and values in an imported file or kustomization", "Split it, or look for what is repeated over and over"}
	ClusterValues  = &Limit{600_000, "600,000 keys and values in an imported cluster", "Import its Kustomizations in parts, or look for what is repeated over and over"}
	ClusterText    = &Limit{64 * mib, "64 MiB of text in an imported cluster", "Import its Kustomizations in parts, or look for variables that repeat each other"}
	Substituted    = &Limit{2 * mib, "2 MiB that variables put into one value", "Look for variables that repeat each other"}
	Kustomizations = &Limit{2_000, "2,000 Kustomizations in an imported cluster", "Look for one that applies its own folder under a new name"}
)
