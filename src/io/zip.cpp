#include "io/zip.hpp"

#include <zip.h>

#include <utility>

#include "io/files.hpp"

namespace neurtran::io {

bool is_zip(InputFile& file) { return file.size() >= 4 && file.read(0, 4) == "PK\x03\x04"; }

Zip::Zip(const std::filesystem::path& path) : size_(InputFile(path).size()), archive_(nullptr, zip_discard) {
  int code = 0;
  archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (archive_) return;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> owner(&error, zip_error_fini);
  bad_file("it starts like a zip archive, but is truncated or damaged (", zip_error_strerror(&error), ")");
}

std::vector<std::string> Zip::names() const {
  std::vector<std::string> names;
  for (zip_uint64_t index = 0; std::cmp_less(index, zip_get_num_entries(archive_.get(), 0)); ++index) {
    if (const char* name = zip_get_name(archive_.get(), index, ZIP_FL_ENC_RAW)) names.emplace_back(name);
  }
  return names;
}

bool Zip::has(const std::string& name) const { return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0; }

std::string Zip::read(const std::string& name, std::int64_t limit) const {
  const auto read_entry = [&] {
    zip_stat_t entry{};
    if (zip_stat(archive_.get(), name.c_str(), 0, &entry) != 0) bad_file("it is missing");
    if (std::cmp_greater(entry.size, limit)) unsupported("it can have at most ", limit, " bytes, but has ", entry.size);
    require_backed(entry.size, entry.comp_size, size_, entry.comp_method != ZIP_CM_STORE);
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive_.get(), entry.index, 0),
                                                                 zip_fclose);
    if (!file) bad_file("cannot open it (", zip_strerror(archive_.get()), ")");
    // libzip compares the checksum only when it is asked for more than there is.
    std::string bytes(entry.size + 1, '\0');
    zip_uint64_t done = 0;
    for (zip_int64_t count = 1; count > 0 && done < bytes.size(); done += static_cast<zip_uint64_t>(count)) {
      count = zip_fread(file.get(), &bytes[done], bytes.size() - done);
      if (count < 0) bad_file("it is damaged (", zip_file_strerror(file.get()), ")");
    }
    if (done != entry.size) bad_file("it is damaged: it does not have the ", entry.size, " bytes that it claims");
    bytes.pop_back();
    return bytes;
  };
  return in_context(read_entry, "the entry ", Quoted{name});
}

}  // namespace neurtran::io
