#include <cmath>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include "base/float_text.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/limits.h"
#include "base/strings.h"
#include "support/results.h"
#include "text/json_parse.h"
#include "text/json_values.h"
#include "value/calendar.h"
#include "value/value_json.h"

namespace omnigraph::testing {
namespace {

using TextPairs = std::vector<std::pair<std::string, std::string>>;

std::string spelled(const Value& value, const Type& type, Encoding encoding) {
  std::string out;
  write_value_json(out, value, type, encoding);
  EXPECT_EQ(out, value_to_json(value, type, encoding).text());
  return out;
}

TEST(Json, ParsesAndWritesBack) {
  for (const auto& [text, expected] : TextPairs{
           {" null ", "null"},
           {"\xef\xbb\xbftrue", "true"},
           {"-9223372036854775808", "-9223372036854775808"},
           {"18446744073709551615", "18446744073709551615"},
           {"100000000000000000000", "100000000000000000000"},
           {"-9223372036854775809", "-9223372036854775809"},
           {"0.1000000000000000000000000000010 ", "0.1000000000000000000000000000010"},
           {"[1.0, 25e-1 , -0.0, [], {}]", "[1.0,25e-1,-0.0,[],{}]"},
           {R"({"b": "\u00e9\n\u0001\ud83d\ude00", "a": null})", R"({"b":"é\n\u0001😀","a":null})"},
       }) {
    EXPECT_EQ(must(parse_json(text)).text(), expected);
  }
  EXPECT_EQ(Json("a\xff\xc3").text(), "\"a\xef\xbf\xbd\xef\xbf\xbd\"");
}

TEST(Json, EveryByteIsWrittenAlikeAtEveryPlaceInAString) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string alone = Json(std::string(1, static_cast<char>(byte))).text();
    const std::string written = alone.substr(1, alone.size() - 2);
    for (size_t before = 0; before < 18; ++before) {
      for (const size_t after : {0, 1, 7, 8, 9}) {
        const auto between = [&](std::string middle) {
          return middle.insert(0, before, 'a').append(after, 'z');
        };
        ASSERT_EQ(Json(between({static_cast<char>(byte)})).text(), '"' + between(written) + '"');
      }
    }
  }
}

TEST(Json, TheLengthOfWhatWasWrittenBeforeMakesNoDifference) {
  for (size_t size = 0; size < 1100; ++size) {
    const std::string text(size, 'a');
    const Json items = Json::array({text, INT64_MIN, "b\n", 0.5, Json::Raw{text}, UINT64_MAX});
    ASSERT_EQ(items.text(),
              fmt::format(R"(["{0}",{1},"b\n",0.5,{0},{2}])", text, INT64_MIN, UINT64_MAX));
  }
}

TEST(Json, RefusesWhatIsNotOneDocument) {
  for (const char* text : {"",
                           " ",
                           "1,2",
                           "1] [2",
                           "1]",
                           "[1",
                           "[1,]",
                           "1,",
                           "{} {}",
                           "{\"a\":1,}",
                           "{a:1}",
                           "{\"a\"}",
                           "nul",
                           "nullx",
                           "truex",
                           "01",
                           "1.",
                           "+1",
                           "-",
                           "1x",
                           "1e999",
                           "NaN",
                           "'a'",
                           "\"a",
                           "\"\\x\"",
                           "\"\xff\"",
                           "\"\\ud800\"",
                           "\"a\nb\"",
                           R"({"a":1,"b":2,"a":3})",
                           "[}",
                           "{]",
                           "]"}) {
    const Result<Json> parsed = parse_json(text);
    ASSERT_FALSE(parsed) << text;
    EXPECT_EQ(parsed.error().reason(), Reason::kInvalidInput) << text;
  }
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(parse_json(nested(kMaxNesting)));
  EXPECT_EQ(must_fail(parse_json(nested(kMaxNesting + 1))).reason(), Reason::kResourceLimit);
  EXPECT_EQ(must_fail(parse_json(nested(1'000'000))).reason(), Reason::kResourceLimit);
}

TEST(Json, DamagedTextIsRefusedOrReadsBackTheSame) {
  const std::string whole = R"({"a":[1,-2.5e3,true,null,{"b":"c\n"}],"d":{},"e":[[],"f"]})";
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string text = whole;
    for (int edits = 0; edits < 2; ++edits) {
      text.replace(random() % text.size(), random() % 4, random() % 2,
                   whole[random() % whole.size()]);
    }
    const Result<Json> parsed = parse_json(text);
    if (parsed) {
      ASSERT_EQ(must(parse_json(parsed->text())), *parsed) << text;
    }
  }
}

TEST(Floats, HaveEachEncodingsSpelling) {
  for (const auto& [number, gq2, classic, plain] :
       std::vector<std::tuple<double, std::string, std::string, std::string>>{
           {3, "3.0", "3.0", "3"},
           {-0.0, "-0.0", "-0.0", "0"},
           {-123.456, "-123.456", "-123.456", "-123.456"},
           {9999999999, "9999999999.0", "9999999999.0", "9999999999"},
           {1e10, "1.0e10", "10000000000.0", "10000000000"},
           {1.5e20, "1.5e20", "1.5e20", "150000000000000000000"},
           {1e-5, "0.00001", "0.00001", "0.00001"},
           {1e-6, "1.0e-6", "1e-6", "0.000001"},
       }) {
    EXPECT_EQ(spelled(Value(number), {Scalar::kF64}, Encoding::kGq2), gq2);
    EXPECT_EQ(spelled(Value(number), {Scalar::kF64}, Encoding::kClassic), classic);
    std::string out;
    write_float(out, number, FloatStyle::kPlain);
    EXPECT_EQ(out, plain);
  }
  EXPECT_EQ(spelled(Value(double{0.1F}), {Scalar::kF32}, Encoding::kDefault), "0.1");
  EXPECT_EQ(spelled(Value(Value::Vector{0.1F}), {}, Encoding::kClassic), "[0.10000000149011612]");
  EXPECT_EQ(spelled(Value(-HUGE_VAL), {Scalar::kF64}, Encoding::kClassic), "\"-Infinity\"");
  EXPECT_EQ(spelled(Value(std::nan("")), {Scalar::kF64}, Encoding::kGq2), "null");
}

TEST(Calendar, ReadsIso8601) {
  for (const auto& [text, expected] : TextPairs{
           {"2026-03-01", "2026-03-01T00:00:00.000Z"},
           {"2026-03-01 08:00", "2026-03-01T08:00:00.000Z"},
           {"2026-03-01T00:30:00.25+01:00", "2026-02-28T23:30:00.250Z"},
           {"1969-12-31T23:59:59.999000Z", "1969-12-31T23:59:59.999Z"},
           {"1969-12-31T23:59:59.999999999999Z", "1969-12-31T23:59:59.999Z"},
           {"2000-02-29T00:00:00-0530", "2000-02-29T05:30:00.000Z"},
           {"-0001-12-31T00:00:00+00", "-0001-12-31T00:00:00.000Z"},
           {"+262142-12-31T23:59:59.999Z", "+262142-12-31T23:59:59.999Z"},
       }) {
    EXPECT_EQ(format_datetime(must(parse_datetime(text))), expected);
  }
  for (const char* text : {"", "1900-02-29", "2026-3-1", "2026-03-01T", "2026-03-01T24:00:00",
                           "2026-03-01T08:00:00Zx", "+999999-01-01"}) {
    EXPECT_TRUE(must_fail(parse_datetime(text)).message().starts_with("invalid DateTime literal"));
  }
  EXPECT_TRUE(
      must_fail(parse_date("2026-03-01T08:00")).message().starts_with("invalid Date literal"));
  EXPECT_EQ(must(parse_date("2026-03-01")), 20513);
  for (int64_t days = -95'000'000; days < 95'000'000; days += 99'991) {
    ASSERT_EQ(must(parse_date(format_date(days))), days);
  }
  EXPECT_EQ(spelled(Value(1000), {Scalar::kDateTime}, Encoding::kGq2), "\"1970-01-01T00:00:01\"");
  EXPECT_EQ(spelled(Value(250), {Scalar::kDateTime}, Encoding::kGq2),
            "\"1970-01-01T00:00:00.250\"");
}

TEST(Calendar, ReadsDurations) {
  EXPECT_EQ(must(parse_duration("PT60S")), 60'000);
  EXPECT_EQ(must(parse_duration("P1W1DT2H3M0.5S")), 698'580'500);
  EXPECT_EQ(must(parse_duration("-PT1.5H")), -5'400'000);
  for (const char* text : {"", "P", "PT", "P1DT", "60S", "PT60", "P1M", "P1Y", "PT1S1M", "PT1S1S",
                           "PT0.0001S", "P999999999999999999W"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Values, ComeFromJsonOnlyIfTheyFit) {
  const Type list{Scalar::kI32, Shape::kList};
  const Type vector{.scalar = Scalar::kF32, .shape = Shape::kVector, .dimensions = 2};
  for (const auto& [type, text, expected] : std::vector<std::tuple<Type, std::string, std::string>>{
           {{Scalar::kI32}, "-2147483648", "-2147483648"},
           {{Scalar::kI32}, "2147483648", ""},
           {{Scalar::kI64}, "\"-7\"", "-7"},
           {{Scalar::kI64}, "\"7 \"", ""},
           {{Scalar::kI64}, "1.5", ""},
           {{Scalar::kU32}, "-1", ""},
           {{Scalar::kU64}, "\"18446744073709551615\"", "18446744073709551615"},
           {{Scalar::kF32}, "16777217", "16777216.0"},
           {{Scalar::kF32}, "1e39", ""},
           {{Scalar::kBool}, "\"true\"", ""},
           {{Scalar::kString}, "1", ""},
           {{Scalar::kDate}, "\"2026-03-01\"", "\"2026-03-01\""},
           {list, "[1, \"2\"]", "[1,2]"},
           {list, "[null]", ""},
           {vector, "[1, 0.1]", "[1.0,0.1]"},
           {vector, "[1]", ""},
       }) {
    const Result<Value> value = value_from_json(must(parse_json(text)), type);
    EXPECT_EQ(value ? spelled(*value, type, Encoding::kDefault) : "", expected) << text;
  }
}

TEST(Values, AreOrderedExactlyAndSurviveEncoding) {
  const std::vector<Value> ascending = {Value(),
                                        Value(false),
                                        Value(true),
                                        Value(-1e300),
                                        Value(INT64_MIN),
                                        Value(uint64_t{0}),
                                        Value(0.5),
                                        Value(9007199254740992.0),
                                        Value(int64_t{9007199254740993}),
                                        Value(UINT64_MAX),
                                        Value(18446744073709551616.0),
                                        Value("z"),
                                        Value("é"),
                                        Value(Value::List{}),
                                        Value(Value::List{Value(1), Value()}),
                                        Value(Value::Vector{1, 2})};
  for (size_t left = 0; left < ascending.size(); ++left) {
    for (size_t right = 0; right < ascending.size(); ++right) {
      EXPECT_TRUE(compare_values(ascending[left], ascending[right]) == left <=> right)
          << left << " " << right;
    }
    std::string bytes;
    ByteWriter writer(bytes);
    ascending[left].encode(writer);
    for (size_t size = 0; size <= bytes.size(); ++size) {
      ByteReader reader(std::string_view(bytes).substr(0, size));
      const Value decoded = Value::decode(reader);
      EXPECT_EQ(reader.ok() && decoded == ascending[left], size == bytes.size());
    }
  }
}

TEST(Text, MatchesPublishedVectors) {
  for (const auto& [bytes, text] : TextPairs{
           {"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foobar", "Zm9vYmFy"}, {"\xfb\xff", "+/8="}}) {
    EXPECT_EQ(to_base64(bytes), text);
    EXPECT_EQ(from_base64(text), bytes);
    EXPECT_EQ(from_hex(to_hex(bytes)), bytes);
  }
  for (const char* text : {"Z", "Zg=", "Z===", "Zg==Zg==", "Z g="}) EXPECT_FALSE(from_base64(text));
  EXPECT_FALSE(from_hex("abc") || from_hex("0g"));
  EXPECT_EQ(to_hex(bytes_of(sha256("abc"))),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(hash64(""), 0x2d06800538d394c2U);

  const std::optional<Ulid> id = Ulid::parse("01ARYZ6S41TSV4RRFFQ69G5FAV");
  EXPECT_EQ(id->milliseconds(), 1469918176385);
  EXPECT_EQ(id->text(), "01ARYZ6S41TSV4RRFFQ69G5FAV");
  EXPECT_FALSE(Ulid::parse("81ARYZ6S41TSV4RRFFQ69G5FAV") ||
               Ulid::parse("01aryz6s41tsv4rrffq69g5fav"));
}

TEST(Text, ServesMessages) {
  EXPECT_TRUE(is_utf8("añ😀"));
  for (const char* text : {"\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf5\x80\x80\x80"})
    EXPECT_FALSE(is_utf8(text));
  EXPECT_EQ(in_quotes("a\n\x1b\xffé"), "'a\\n\\x1b\\xffé'");
  EXPECT_LT(in_quotes(std::string(10'000, 'x')).size(), 200U);
  const std::vector<std::string> known = {"status", "title", "x"};
  EXPECT_EQ(did_you_mean("stauts", known), "; did you mean 'status'?");
  EXPECT_EQ(nearest_name("TITLE", known), "title");
  EXPECT_FALSE(nearest_name("owner", known) || nearest_name("y", known));
}

}  // namespace
}  // namespace omnigraph::testing
