#!/bin/bash
# prepare.sh PREFIX DATA CLONES WORK: writes WORK/bundle (fonts, corpora, recipes, generator) and WORK/real (shards).
# README.md describes the arguments.
set -eu
prefix=$(realpath "$1") data=$(realpath "$2") clones=$(realpath "$3") work=$(realpath -m "$4") bundle=$work/bundle
cd "$(dirname "$0")"
mkdir -p "$bundle"/{lib,midad/{bin,lib/midad/plugins,share/midad/pipelines}} "$work/real"

if [[ ! -d $work/sets ]]; then
  python3 cut_real_sets.py "$clones" "$work/sets"
  mkdir -p "$work/validation/gnhk"
  mv "$work/sets/hand-gnhk-test" "$work"
  find "$work/sets/hand-gnhk" -name '*.xml' | sort | awk 'NR % 20 == 0' |
    while read -r layout; do mv "${layout%.xml}".* "$work/validation/gnhk"; done
fi
if [[ ! -d $bundle/fonts ]]; then
  python3 cut_fonts.py "$clones" ../pipelines/styles "$data/fonts" "$bundle/fonts"
  python3 add_honorific.py "$bundle/fonts"
fi
[[ -d $bundle/corpora ]] || python3 make_corpora.py "$data/text" "$bundle/corpora"
python3 make_recipes.py ../pipelines/styles "$bundle"
g++ -std=c++23 -O1 -fPIC -shared -fvisibility=hidden -I"$prefix/include" -I../plugins dump_lines.cpp \
  ../plugins/lib/text/bidi.cpp -licuuc -o "$bundle/dump.so"

# The generator runs on the GPU's host, which need not have these libraries.
cp dump.json "$bundle"
cp "$prefix/bin/midad" "$bundle/midad/bin"
cp "$prefix"/lib/midad/plugins/{synth,preprocess,input}.so "$bundle/midad/lib/midad/plugins"
ldd "$prefix/bin/midad" "$prefix"/lib/midad/plugins/{synth,preprocess,input}.so | awk '$3 ~ /^\// { print $3 }' |
  grep -vE 'lib(c|m|dl|pthread|rt)\.so|midad' | sort -u | xargs cp -Lt "$bundle/lib"

pack_lines() { python3 pack_real_lines.py "$prefix/bin/midad" "$bundle/dump.so" "$work/real/$1.pkl" "${@:2}"; }
for name in poilus timeus cremma19; do pack_lines "real_hand-$name" 4000 "$data/hand-$name/train"; done
pack_lines real_hand-peraire 1200 "$data/hand-peraire/train"
for name in ehri tapus expositions; do pack_lines "real_print-$name" 3000 "$data/print-$name/train"; done
for directory in "$work"/sets/*; do
  name=${directory##*/}
  case $name in
    hand-gnhk | hand-stanford) pack_lines "real_english-${name#*-}" 9000 "$directory" ;;
    print-austrian-newspapers) pack_lines real_print-austrian 5000 "$directory" ;;
    *) pack_lines "real_${name%%-*}-$(tr - _ <<<"${name#*-}")" 3000 "$directory" ;;
  esac
done
pack_lines val_copiste-00000 300 "$data/hand-copiste/val"
pack_lines val_poilus-00000 300 "$data/hand-poilus/val"
pack_lines val_gnhk-00000 300 "$work/validation/gnhk"
pack_lines val_ehri-00000 150 "$data/print-ehri/val"
pack_lines val_arabicwords-00000 400 "$data/arabic-words/val"
pack_lines val_arabicbooks-00000 150 "$data/arabic-print/val"
pack_lines val_scene-00000 400 "$data/scene-words/train"
