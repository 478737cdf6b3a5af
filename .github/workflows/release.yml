# Pushing a tag such as v1.2.3 publishes the image and the wheel, and moves the tag v1.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

concurrency: release

jobs:
  checks:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: checks
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write # the release and the major tag
      packages: write # the image
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Build the wheel, and check that the tag is its version
        run: |
          python3 -m pip wheel --no-deps --wheel-dir dist .
          test -f "dist/demur-${GITHUB_REF_NAME#v}-py3-none-any.whl"

      - name: Publish the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker build --tag "$image:$GITHUB_REF_NAME" --tag "$image:${GITHUB_REF_NAME%%.*}" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push --all-tags "$image"
          pinned=$(docker inspect --format '{{index .RepoDigests 0}}' "$image:$GITHUB_REF_NAME")
          cat >notes.md <<NOTES
          To skip the build in every job, use the prebuilt image:

              - uses: docker://$pinned

          It has no default token: give the step \`github_token\` under \`with:\`.
          NOTES

      - name: Publish the release, and move the major tag
        run: |
          gh release create "$GITHUB_REF_NAME" dist/*.whl --verify-tag --notes-file notes.md
          major="tags/${GITHUB_REF_NAME%%.*}" refs="repos/$GITHUB_REPOSITORY/git/refs"
          gh api --method PATCH "$refs/$major" --raw-field sha="$GITHUB_SHA" --field force=true ||
            gh api "$refs" --raw-field ref="refs/$major" --raw-field sha="$GITHUB_SHA"
