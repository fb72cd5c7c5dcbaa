package setup

import (
	"io/fs"
	"os"
	"slices"
)

// toolchain is a way to build and test, and the files at the top of a project
// that give it away.
type toolchain struct {
	markers  []string
	commands []string
}

// ecosystems each give at most one toolchain, the first that is found. No
// command installs, publishes or takes a program as its next word.
var ecosystems = [][]toolchain{
	{{[]string{"go.mod", "go.work"}, []string{"go test", "go build", "go vet"}}},
	{{[]string{"Cargo.toml"}, []string{"cargo test", "cargo build", "cargo check", "cargo clippy"}}},
	{
		{[]string{"pnpm-lock.yaml"}, packageScripts("pnpm")},
		{[]string{"yarn.lock"}, packageScripts("yarn")},
		{[]string{"bun.lock", "bun.lockb"}, packageScripts("bun")},
		{[]string{"package.json"}, packageScripts("npm")},
	},
	{
		{[]string{"uv.lock"}, []string{"uv run pytest"}},
		{[]string{"poetry.lock"}, []string{"poetry run pytest"}},
		{
			[]string{"pyproject.toml", "setup.py", "pytest.ini", "tox.ini", "requirements*.txt"},
			[]string{"pytest", "python3 -m pytest", "python3 -m unittest"},
		},
	},
	{
		{[]string{"gradlew"}, []string{"./gradlew test"}},
		{[]string{"mvnw"}, []string{"./mvnw test"}},
		{[]string{"build.gradle", "build.gradle.kts"}, []string{"gradle test"}},
		{[]string{"pom.xml"}, []string{"mvn test"}},
	},
	{{[]string{"*.sln", "*.slnx", "*.csproj", "*.fsproj"}, []string{"dotnet test", "dotnet build"}}},
	{{[]string{"Gemfile"}, []string{"bundle exec rspec", "bundle exec rake test"}}},
	{{[]string{"mix.exs"}, []string{"mix test"}}},
	{{[]string{"Package.swift"}, []string{"swift test", "swift build"}}},
	{{[]string{"CMakeLists.txt"}, []string{"cmake --build", "ctest"}}},
	{{[]string{"Makefile", "makefile", "GNUmakefile"}, []string{makeTest}}},
}

const makeTest = "make test"

func packageScripts(manager string) []string {
	return []string{manager + " test", manager + " run test", manager + " run build", manager + " run lint"}
}

// projectCommands returns the commands that build and test the project in dir.
// For a project that it does not recognise it returns a guess.
func projectCommands(dir string) (commands []string, recognised bool) {
	present := func(marker string) bool {
		matches, _ := fs.Glob(os.DirFS(dir), marker) // fails only for a malformed pattern
		return len(matches) > 0
	}
	for _, toolchains := range ecosystems {
		i := slices.IndexFunc(toolchains, func(t toolchain) bool { return slices.ContainsFunc(t.markers, present) })
		if i >= 0 {
			commands = append(commands, toolchains[i].commands...)
		}
	}
	if len(commands) == 0 {
		return []string{makeTest}, false
	}
	return commands, true
}
