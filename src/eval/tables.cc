// Lookup tables with scalar keys and values.

#include <array>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "eval/handles.h"

namespace graphrw::eval {
namespace {

std::string BytesAt(const Tensor& tensor, int64_t index) {
  if (!tensor.is_plain()) return tensor.string_at(index);
  const size_t width = ElementSize(tensor.dtype());
  return {static_cast<const char*>(tensor.data()) + index * width, width};
}

Tensor TensorOfElements(DType dtype, Ints shape, std::vector<std::string> elements) {
  if (dtype == DType::kString) return Tensor::Strings(std::move(shape), std::move(elements));
  if (elements.empty()) return Tensor::Uninitialized(dtype, std::move(shape));
  return Tensor::Copy(dtype, std::move(shape), absl::StrJoin(elements, ""));
}

absl::StatusOr<Data> Create(const Call& call) {
  auto table = std::make_shared<Table>();
  table->is_filled = absl::StrContains(call.node.op().name(), "Mutable");
  table->key_dtype = call.node.attr("key_dtype").as_type();
  table->value_dtype = call.node.attr("value_dtype").as_type();
  for (const DType dtype : {table->key_dtype, table->value_dtype}) {
    if (ElementSize(dtype) == 0 && dtype != DType::kString)
      return Unsupported("its table holds handles");
  }
  return Data{std::move(table)};
}

absl::StatusOr<Data> Open(const Call& call) {
  ASSIGN_OR_RETURN(const Data created, Create(call));
  return Data{
      call.state.tables.try_emplace(SharedName(call.node), std::get<TableHandle>(created[0]))
          .first->second};
}

absl::Status CheckTypes(const Table& table, const Tensor& keys, const Tensor& values) {
  if (keys.dtype() == table.key_dtype && values.dtype() == table.value_dtype)
    return absl::OkStatus();
  return Invalid("its table holds other types");
}

absl::Status CheckFilled(const Table& table) {
  return table.is_filled ? absl::OkStatus()
                         : Unsupported("nothing that can be run here has filled its table");
}

absl::StatusOr<Data> InsertAll(Table& table, const Tensor& keys, const Tensor& values) {
  RETURN_IF_ERROR(CheckTypes(table, keys, values));
  if (keys.shape() != values.shape()) return Invalid("it needs a value for each key");
  for (int64_t i = 0; i < keys.size(); ++i) table.entries[BytesAt(keys, i)] = BytesAt(values, i);
  table.is_filled = true;
  return Data();
}

absl::StatusOr<Data> Insert(const Call& call) {
  return InsertAll(call.table(), call.tensor(1), call.tensor(2));
}

absl::StatusOr<Data> Import(const Call& call) {
  call.table().entries.clear();
  return Insert(call);
}

// The keys or the values that a column of the file gives.
absl::StatusOr<Tensor> Column(const Call& call, const std::vector<absl::string_view>& lines,
                              int64_t column, DType dtype) {
  constexpr int64_t kLineNumber = -1;
  constexpr int64_t kWholeLine = -2;
  const int64_t count = std::ssize(lines);
  if (column == kLineNumber) {
    const int64_t first = call.node.attr("offset").as_int();
    if (first != static_cast<int32_t>(first)) return Unsupported("its offset is too large");
    ASSIGN_OR_RETURN(Tensors numbers,
                     call.Run("Range", {Tensor::Scalar(first), Tensor::Scalar(first + count),
                                        Tensor::Scalar(int64_t{1})}));
    return std::move(numbers[0]);
  }
  std::vector<std::string> fields;
  for (const absl::string_view line : lines) {
    const std::vector<absl::string_view> parts =
        absl::StrSplit(line, call.node.attr("delimiter").as_string());
    if (line.empty() || column < kWholeLine || column >= std::ssize(parts))
      return Invalid("a line of its file lacks a column");
    fields.emplace_back(column == kWholeLine ? line : parts[column]);
  }
  Tensor texts = Tensor::Strings({count}, std::move(fields));
  if (dtype == DType::kString) return texts;
  ASSIGN_OR_RETURN(Tensors numbers, call.Run("StringToNumber", {texts}, {{"out_type", dtype}}));
  return std::move(numbers[0]);
}

absl::StatusOr<Data> ImportFile(const Call& call) {
  const Tensor& name = call.tensor(1);
  if (name.dtype() != DType::kString || name.size() != 1) return Invalid("it needs one file name");
  const auto file = call.state.files.find(name.string_at(0));
  if (file == call.state.files.end())
    return Unsupported("its file is not one of the model's assets");
  std::vector<absl::string_view> lines =
      absl::StrSplit(absl::StripSuffix(file->second, "\n"), '\n');
  for (absl::string_view& line : lines) absl::ConsumeSuffix(&line, "\r");
  const int64_t wanted = call.node.attr("vocab_size").as_int();
  if (wanted > std::ssize(lines)) return Invalid("its file has fewer than ", wanted, " lines");
  if (wanted > 0) lines.resize(wanted);
  ASSIGN_OR_RETURN(const Tensor keys, Column(call, lines, call.node.attr("key_index").as_int(),
                                             call.table().key_dtype));
  ASSIGN_OR_RETURN(const Tensor values, Column(call, lines, call.node.attr("value_index").as_int(),
                                               call.table().value_dtype));
  return InsertAll(call.table(), keys, values);
}

absl::StatusOr<Data> Find(const Call& call) {
  const Table& table = call.table();
  const Tensor& keys = call.tensor(1);
  const Tensor& fallback = call.tensor(2);
  RETURN_IF_ERROR(CheckFilled(table));
  RETURN_IF_ERROR(CheckTypes(table, keys, fallback));
  if (fallback.size() != 1) return Unsupported("it has a default for each key");
  std::vector<std::string> values;
  for (int64_t i = 0; i < keys.size(); ++i) {
    const auto found = table.entries.find(BytesAt(keys, i));
    values.push_back(found == table.entries.end() ? BytesAt(fallback, 0) : found->second);
  }
  return Data{TensorOfElements(table.value_dtype, keys.shape(), std::move(values))};
}

absl::StatusOr<Data> Size(const Call& call) {
  RETURN_IF_ERROR(CheckFilled(call.table()));
  return Data{Tensor::Scalar(static_cast<int64_t>(call.table().entries.size()))};
}

constexpr auto kHandlers = std::to_array<Handler>({
    {"HashTable", "", Open},
    {"HashTableV2", "", Open},
    {"MutableHashTable", "", Open},
    {"MutableHashTableV2", "", Open},
    {"AnonymousHashTable", "", Create},
    {"AnonymousMutableHashTable", "", Create},
    {"InitializeTable", "htt", Import},
    {"InitializeTableV2", "htt", Import},
    {"LookupTableImport", "htt", Import},
    {"LookupTableImportV2", "htt", Import},
    {"InitializeTableFromTextFile", "ht", ImportFile},
    {"InitializeTableFromTextFileV2", "ht", ImportFile},
    {"LookupTableInsert", "htt", Insert},
    {"LookupTableInsertV2", "htt", Insert},
    {"LookupTableFind", "htt", Find},
    {"LookupTableFindV2", "htt", Find},
    {"LookupTableSize", "h", Size},
    {"LookupTableSizeV2", "h", Size},
});

}  // namespace

absl::Span<const Handler> TableHandlers() { return kHandlers; }

std::pair<Tensor, Tensor> ContentsOf(const Table& table) {
  std::vector<std::string> keys;
  std::vector<std::string> values;
  for (const auto& [key, value] : std::map(table.entries.begin(), table.entries.end())) {
    keys.push_back(key);
    values.push_back(value);
  }
  const Ints shape = {std::ssize(keys)};
  return {TensorOfElements(table.key_dtype, shape, std::move(keys)),
          TensorOfElements(table.value_dtype, shape, std::move(values))};
}

}  // namespace graphrw::eval
