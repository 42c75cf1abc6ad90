name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check the tag against package.json
        run: |
          wanted="v$(jq -r .version package.json)"
          if [ "$GITHUB_REF_NAME" != "$wanted" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but package.json calls for $wanted."
            exit 1
          fi
  check:
    needs: version
    uses: ./.github/workflows/ci.yaml
  publish:
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3
      - name: Name the release
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - name: Pack the npm package and the chart
        run: |
          npm ci
          IMAGE_REGISTRY="$REGISTRY" npm run generate
          mkdir "$RUNNER_TEMP/assets"
          cp deploy/clusterctl/*.yaml "$RUNNER_TEMP/assets"
          npm pack --pack-destination "$RUNNER_TEMP/assets"
          helm package deploy/chart --destination "$RUNNER_TEMP"
          mv "$RUNNER_TEMP/berth-$VERSION.tgz" "$RUNNER_TEMP/assets/berth-chart-$VERSION.tgz"
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Push the images
        run: |
          for program in controller agent; do
            docker buildx build --push --platform linux/amd64,linux/arm64 --file "Dockerfile.$program" \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
              --tag "$REGISTRY/berth-$program:$VERSION" .
          done
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes "$RUNNER_TEMP"/assets/*
