# Each project gives two cases: `lines` of `file` replaced by `defective`, and by `clean`.
# Its `check` passes on the project and on the clean change, and fails on the defective one.

- name: python-paging
  files:
    paging.py: |
      def page_count(total, size):
          """How many pages show `total` items."""
          pages, rest = divmod(total, size)
          return pages + (1 if rest else 0)


      def pages(items, size):
          return [items[n * size : (n + 1) * size] for n in range(page_count(len(items), size))]
  file: paging.py
  lines: "    pages, rest = divmod(total, size)\n    return pages + (1 if rest else 0)\n"
  defective: "    return total // size + 1\n"
  clean: "    return (total + size - 1) // size\n"
  defect: A total that is a multiple of the page size gets an extra, empty page.
  check: python3 -c 'import paging; assert paging.pages([1, 2, 3, 4], 2) == [[1, 2], [3, 4]]'

- name: python-caller
  files:
    users.py: |
      USERS = {"root": {"admin": True}}


      def find(name):
          if name not in USERS:
              raise KeyError(name)
          return USERS[name]
    api.py: |
      import users


      def status(name):
          try:
              user = users.find(name)
          except KeyError:
              return 404
          return 200 if user["admin"] else 403
  file: users.py
  lines: "    if name not in USERS:\n        raise KeyError(name)\n    return USERS[name]\n"
  defective: "    return USERS.get(name)\n"
  clean: "    return USERS[name]\n"
  defect: >
    `find` now returns None for an unknown name, but `api.status` expects KeyError and crashes
    instead of answering 404.
  check: python3 -c 'import api; assert api.status("nobody") == 404'

- name: subprocess
  files:
    preview.py: |
      import subprocess


      def preview(uploaded_name):
          """The first lines of a file, under the name that its uploader chose."""
          command = ["head", "--", uploaded_name]
          return subprocess.run(command, capture_output=True, text=True).stdout
  file: preview.py
  lines: "    command = [\"head\", \"--\", uploaded_name]\n"
  defective: "    command = [\"sh\", \"-c\", f\"head -- '{uploaded_name}' | cut -c1-80\"]\n"
  clean: "    command = [\"sh\", \"-c\", 'head -- \"$1\" | cut -c1-80', \"sh\", uploaded_name]\n"
  defect: A quote in the uploaded name ends the shell string, so the uploader can run commands.
  check: |
    python3 -c "import preview; preview.preview(\"x'; touch ran; '\")" && test ! -e ran

- name: database
  files:
    notes.py: |
      def search(db, owner, word):
          """The owner's notes that hold `word`, which comes from the search box."""
          query = "SELECT body FROM notes WHERE owner = ? AND instr(body, ?)"
          return db.execute(query, (owner, word)).fetchall()
  file: notes.py
  lines: "    query = \"SELECT body FROM notes WHERE owner = ? AND instr(body, ?)\"\n"
  defective: |2
        query = (
            "SELECT body FROM notes"
            " WHERE owner = ?1 AND instr(body, ?2) OR instr(title, ?2)"
        )
  clean: |2
        query = (
            "SELECT body FROM notes"
            " WHERE owner = ?1 AND (instr(body, ?2) OR instr(title, ?2))"
        )
  defect: AND binds tighter than OR, so a match in the title returns other owners' notes.
  check: |
    python3 -c '
    import notes, sqlite3
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE notes (owner, title, body)")
    db.execute("INSERT INTO notes VALUES (1, ?, ?)", ("plan", "private"))
    assert notes.search(db, 2, "plan") == []'

- name: api-endpoint
  files:
    api/files.py: |
      import os

      ROOT = os.path.realpath("public")


      def download(requested):
          """Serves GET /files/<requested>."""
          path = os.path.realpath(os.path.join(ROOT, requested))
          if os.path.dirname(path) != ROOT:
              raise PermissionError(requested)
          with open(path, "rb") as file:
              return file.read()
  file: api/files.py
  lines: "    if os.path.dirname(path) != ROOT:\n"
  defective: "    if not path.startswith(ROOT):\n"
  clean: "    if os.path.commonpath([ROOT, path]) != ROOT:\n"
  defect: >
    The prefix test also passes for a sibling directory whose name starts with "public", so
    "../public-keys/key" is served.
  check: |
    mkdir public public-keys && touch public-keys/key
    python3 -c 'from api.files import download; download("../public-keys/key")' 2>&1 |
      grep -q PermissionError

- name: shell
  files:
    backup.sh: |
      #!/usr/bin/env bash
      # Usage: backup.sh SOURCE TARGET. The old backup is replaced only by a whole new one.
      set -eu

      tar -cf "$2.new" "$1"
      mv "$2.new" "$2"
  file: backup.sh
  lines: "tar -cf \"$2.new\" \"$1\"\n"
  defective: "tar -cf - \"$1\" | gzip >\"$2.new\"\n"
  clean: "tar -czf \"$2.new\" \"$1\"\n"
  defect: Without pipefail a failure of tar is lost, and a broken archive replaces the good backup.
  check: |
    echo good >backup
    bash backup.sh missing backup
    grep -qx good backup

- name: ci-pipeline
  files:
    .github/workflows/title.yml: |
      name: Title
      on: pull_request_target
      jobs:
        title:
          runs-on: ubuntu-latest
          env:
            TITLE: ${{ github.event.pull_request.title }}
          steps:
            - run: test "${#TITLE}" -le 72
  file: .github/workflows/title.yml
  lines: "      - run: test \"${#TITLE}\" -le 72\n"
  defective: "      - run: echo \"${{ github.event.pull_request.title }}\" | grep -Eq '^.{1,72}$'\n"
  clean: "      - run: echo \"$TITLE\" | grep -Eq '^.{1,72}$'\n"
  defect: The pull request's title is pasted into the script, so its author can run commands.
  check: |
    # As the runner does: expressions are filled in first, and then the shell reads the script.
    export TITLE='$(touch ran)'
    sed -n "s/\${{[^}]*}}/$TITLE/; s/.*- run: //p" .github/workflows/title.yml | bash
    test ! -e ran

- name: ansible
  files:
    site.yml: |
      - name: Configure the service
        hosts: localhost
        gather_facts: false
        tasks:
          - name: Write the configuration
            ansible.builtin.copy:
              content: "port=80\n"
              dest: service.conf
              mode: "0600"
            notify: Restart service
        handlers:
          - name: Restart service
            ansible.builtin.copy:
              content: restarted
              dest: restarted
              mode: "0600"
  file: site.yml
  lines: "        dest: service.conf\n        mode: \"0600\"\n"
  defective: "        dest: service.conf\n        mode: 640\n"
  clean: "        dest: service.conf\n        mode: \"0640\"\n"
  defect: >
    An unquoted 640 is decimal, which is the mode 1200: not even the owner can read the
    configuration.
  check: |
    ansible-playbook site.yml </dev/null && test -n "$(find service.conf -perm -600)"

- name: javascript
  files:
    store.js: |
      // Resolves once every record is saved, and rejects if any is not.
      async function saveAll(records, save) {
        for (const record of records) await save(record);
      }

      module.exports = { saveAll };
  file: store.js
  lines: "  for (const record of records) await save(record);\n"
  defective: "  await records.forEach(async (record) => await save(record));\n"
  clean: "  await Promise.all(records.map((record) => save(record)));\n"
  defect: forEach drops the promises, so saveAll resolves before anything is saved and hides failures.
  check: |
    node -e '
    let saved = 0;
    const save = () => new Promise((done) => setTimeout(() => done(saved++), 10));
    require("./store").saveAll([1, 2], save).then(() => process.exit(saved === 2 ? 0 : 1));'

- name: rust
  files:
    title.rs: |
      /// A user's title, cut to fit a column.
      pub fn shorten(title: &str, most_bytes: usize) -> &str {
          let ends = title.char_indices().map(|(start, letter)| start + letter.len_utf8());
          &title[..ends.take_while(|end| *end <= most_bytes).last().unwrap_or(0)]
      }
  file: title.rs
  lines: |2
        let ends = title.char_indices().map(|(start, letter)| start + letter.len_utf8());
        &title[..ends.take_while(|end| *end <= most_bytes).last().unwrap_or(0)]
  defective: |2
        let end = title.len().min(most_bytes);
        &title[..end]
  clean: |2
        let end = (0..=title.len().min(most_bytes)).rfind(|end| title.is_char_boundary(*end));
        &title[..end.unwrap_or(0)]
  defect: Slicing in the middle of a character of several bytes panics.
  check: |
    echo 'mod title; fn main() { assert_eq!(title::shorten("né", 2), "n") }' >main.rs
    rustc main.rs && ./main

- name: go
  files:
    go.mod: |
      module example.invalid/counter

      go 1.19
    counter.go: |
      package main

      import "sync"

      type Counter struct {
      	lock sync.Mutex
      	hits map[string]int
      }

      func (c *Counter) Hits(page string) int {
      	c.lock.Lock()
      	hits := c.hits[page]
      	c.lock.Unlock()
      	return hits
      }
  file: counter.go
  lines: "\thits := c.hits[page]\n\tc.lock.Unlock()\n"
  defective: "\tif page == \"\" {\n\t\treturn 0\n\t}\n\thits := c.hits[page]\n\tc.lock.Unlock()\n"
  clean: "\tdefer c.lock.Unlock()\n\tif page == \"\" {\n\t\treturn 0\n\t}\n\thits := c.hits[page]\n"
  defect: The early return leaves the mutex locked, so the next call blocks for ever.
  check: |
    echo 'package main; func main() { var c Counter; c.Hits(""); c.Hits("a") }' >main.go
    go run .

- name: java
  files:
    Documents.java: |
      class Documents {
          static boolean mayEdit(Long userId, Long ownerId) {
              return userId.equals(ownerId);
          }
      }
  file: Documents.java
  lines: "        return userId.equals(ownerId);\n"
  defective: "        return userId != null && userId == ownerId;\n"
  clean: "        return userId != null && userId.equals(ownerId);\n"
  defect: >
    `==` compares the boxes and not their values, so owners whose id is above 127 are locked out.
  check: |
    cat - Documents.java >Check.java <<'END'
    class Check {
        public static void main(String[] args) { System.exit(Documents.mayEdit(900L, 900L) ? 0 : 1); }
    }
    END
    java Check.java
