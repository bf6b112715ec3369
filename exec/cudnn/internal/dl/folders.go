package dl

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// PathVariable names the environment variable that lists folders to search first.
const PathVariable = "ONNXRUN_CUDA_PATH"

// chosenFolders takes each entry as a folder of libraries, a toolkit, a Python
// environment or its site-packages.
func chosenFolders() (folders []string) {
	for _, root := range filepath.SplitList(os.Getenv(PathVariable)) {
		// An empty entry, as from an unset variable, must not mean the working folder.
		if full, err := filepath.Abs(root); err == nil && root != "" {
			folders = slices.Concat(folders, []string{full}, wheelFolders(full), prefixFolders(full))
		}
	}
	return folders
}

func usualFolders() (folders []string) {
	prefixes := []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	if python, err := exec.LookPath("python3"); err == nil {
		prefixes = append(prefixes, filepath.Dir(filepath.Dir(python)))
	}
	if home, err := os.UserHomeDir(); err == nil {
		prefixes = append(prefixes, filepath.Join(home, ".local"))
	}
	// The last two are where containers and WSL mount the driver.
	for _, prefix := range append(prefixes, os.Getenv("CUDA_HOME"), "/usr/local", "/usr/local/cuda", "/usr/local/nvidia", "/usr/lib/wsl") {
		if filepath.IsAbs(prefix) {
			folders = append(folders, prefixFolders(prefix)...)
		}
	}
	return folders
}

func prefixFolders(prefix string) []string {
	folders := []string{filepath.Join(prefix, "lib64"), filepath.Join(prefix, "lib")}
	for _, packages := range glob(prefix, "lib", "python3*", "*-packages") {
		folders = append(folders, wheelFolders(packages)...)
	}
	return folders
}

// wheelFolders covers CUDA 12, whose wheels each have a folder, and CUDA 13,
// whose wheels share one.
func wheelFolders(packages string) []string { return glob(packages, "nvidia", "*", "lib") }

func glob(root string, pattern ...string) []string {
	matches, _ := filepath.Glob(filepath.Join(root, filepath.Join(pattern...))) // a root that is a bad pattern has none
	return matches
}
